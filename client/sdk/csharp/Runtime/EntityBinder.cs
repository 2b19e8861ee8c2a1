#nullable enable

using System;
using System.Collections.Generic;
using System.Numerics;
using Evershard.Protobuf;

namespace Evershard
{
    /// <summary>What an <see cref="EntityBinder{T}"/> asks of an engine.</summary>
    public interface IScene<T>
        where T : class
    {
        /// <summary>Makes an entity's object, or returns null. Then it is asked again when a component of the entity changes.</summary>
        T? Create(Entity entity);

        /// <summary>Places it, in the engine's axes.</summary>
        void Move(T instance, Vector3 position, Quaternion rotation);

        /// <summary>Its entity has left, or the binder is disposed.</summary>
        void Remove(T instance);
    }

    /// <summary>
    /// Keeps an object of an engine for each entity, where that entity is. One whose position is delegated to this
    /// client is placed only as a term begins, which is also how a correction shows.
    /// </summary>
    public sealed class EntityBinder<T> : IDisposable
        where T : class
    {
        private readonly Dictionary<Entity, T> _instances = new();
        private readonly Dictionary<Entity, uint> _terms = new();
        private readonly Client _client;
        private readonly Axes _axes;
        private readonly IScene<T> _scene;

        /// <summary>Binds the entities that are in view, and those to come.</summary>
        public EntityBinder(Client client, Axes axes, IScene<T> scene)
        {
            (_client, _axes, _scene) = (client, axes, scene);
            client.EntityAppeared += Bind;
            client.ComponentChanged += Bind;
            client.EntityLeft += Unbind;
            client.Polled += MoveAll;
            foreach (var entity in client.Entities)
            {
                Bind(entity);
            }
        }

        /// <summary>An entity's object, if it has one.</summary>
        public T? InstanceOf(Entity entity) => _instances.TryGetValue(entity, out var instance) ? instance : null;

        /// <summary>Removes all objects.</summary>
        public void Dispose()
        {
            _client.EntityAppeared -= Bind;
            _client.ComponentChanged -= Bind;
            _client.EntityLeft -= Unbind;
            _client.Polled -= MoveAll;
            new List<Entity>(_instances.Keys).ForEach(Unbind);
        }

        private void Bind(Entity entity, IMessage component) => Bind(entity);

        private void Bind(Entity entity)
        {
            if (entity.IsInView && !_instances.ContainsKey(entity) && _scene.Create(entity) is { } instance)
            {
                _instances.Add(entity, instance);
                Move(entity, instance);
            }
        }

        private void Unbind(Entity entity)
        {
            _terms.Remove(entity);
            if (_instances.Remove(entity, out var instance))
            {
                _scene.Remove(instance);
            }
        }

        private void MoveAll()
        {
            foreach (var pair in _instances)
            {
                Move(pair.Key, pair.Value);
            }
        }

        private void Move(Entity entity, T instance)
        {
            var shown = entity.Pose;
            if (_client.GrantOf(entity) is { } grant && grant.Components.Contains("Position"))
            {
                var isNewTerm = !_terms.TryGetValue(entity, out var term) || term != grant.Term;
                shown = isNewTerm ? _client.PoseAt(entity.Id, _client.LatestTick) : null;
                _terms[entity] = grant.Term;
            }
            if (shown is { } pose)
            {
                _scene.Move(instance, _axes.ToEngine(pose.Position), _axes.ToEngine(pose.Rotation));
            }
        }
    }
}
